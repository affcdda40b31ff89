"""Read a claude stream as claude-agent-sdk's users do. Prints its replies and our CPU time."""

import asyncio
import sys
import time

from claude_agent_sdk import AssistantMessage, ClaudeAgentOptions, query


async def count_replies(cli: str) -> int:
    replies, latest = 0, None
    async for message in query(prompt="Go.", options=ClaudeAgentOptions(cli_path=cli)):
        if isinstance(message, AssistantMessage) and message.message_id != latest:
            replies, latest = replies + 1, message.message_id
    return replies


print(asyncio.run(count_replies(sys.argv[1])), time.process_time())
