"""A scripted model server on 127.0.0.1, for driving real coding-agent CLIs offline.

Speaks the Anthropic Messages, OpenAI Responses and OpenAI chat-completions APIs.
The latest user message holding `SCRIPT: <absolute path>.json` picks the script; the step
played is the number of assistant turns since that message. A script is a JSON list of
steps. Each step is one model reply and may combine these keys:

  "say": "text"                         text, sent before any tool call
  "write": "path", "content": "text"    create a file
  "read": "path"                        read a file
  "shell": "command"                    run it; "timeout": seconds; "background": true
  "subagent": "prompt"                  delegate (the prompt may hold its own SCRIPT: line)
  "tool": "name", "input": {...}        a raw tool call ("namespace.name" for codex)
  "calls": [{...}, ...]                 several of the above in one reply
  "stop": "max_tokens"                  end the reply at the output cap
  "hang": seconds                       wait before sending anything
  "headers": {...}                      response headers; "{now+60}" becomes an epoch
  "usage": {"input": 100, "cache_read": 40, "cache_write": 0, "output": 20, "reasoning": 0}
  "error": {"status": 429, "headers": {...}, "message": "...", "body": {...}, "times": 2}
                                        fail; with "times", only that often, then play on

A value "{{match:REGEX}}" becomes the last match in the conversation (a job id, say).
Past the last step the reply is "Script finished.". A request without tools or without a
script (titles, quota probes) gets "ok". The only state is the counter behind "times".
"""
