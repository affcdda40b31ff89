"""The three wire formats. Each gives the whole response, and the same as stream events."""

import json
import time
from collections.abc import Iterator

from .reply import Json, Reply, new_id


def anthropic(reply: Reply) -> tuple[Json, list[Json]]:
    blocks: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": c.input} for c in reply.calls
    ]
    reason = "max_tokens" if reply.capped else "tool_use" if reply.calls else "end_turn"
    stop = {"stop_reason": reason, "stop_sequence": None}
    usage = {
        "input_tokens": reply.usage["input"],
        "cache_creation_input_tokens": reply.usage["cache_write"],
        "cache_read_input_tokens": reply.usage["cache_read"],
        "output_tokens": reply.usage["output"],
    }
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": reply.model}
    # message_start holds a provisional output count; the final one is in message_delta.
    start: Json = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": head | stop | start}]
    for index, block in enumerate(blocks):
        empty: Json
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            arguments = json.dumps(block["input"])
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": arguments}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return head | stop | {"content": blocks, "usage": usage}, events


def openai_usage(usage: dict[str, int], sent: str, received: str) -> Json:
    """OpenAI counts cached tokens inside the input and reasoning inside the output."""
    total_input = usage["input"] + usage["cache_read"]
    return {
        f"{sent}_tokens": total_input,
        f"{sent}_tokens_details": {"cached_tokens": usage["cache_read"]},
        f"{received}_tokens": usage["output"],
        f"{received}_tokens_details": {"reasoning_tokens": usage["reasoning"]},
        "total_tokens": total_input + usage["output"],
    }


def response_items(reply: Reply) -> Iterator[tuple[Json, Json, str, str]]:
    """Per output item: the item, what is empty at its start, its delta kind and its delta."""
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        message = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": [part]}
        yield message, {"content": []}, "output_text", reply.text
    for call in reply.calls:
        if isinstance(call.input, str):
            kind, key, value = "custom_tool_call", "input", call.input
        else:
            kind, key, value = "function_call", "arguments", json.dumps(call.input)
        namespace, _, name = call.name.rpartition(".")
        item = {"type": kind, "id": new_id("fc"), "call_id": call.id, "name": name, key: value}
        yield (
            item | ({"namespace": namespace} if namespace else {}),
            {key: ""},
            f"{kind}_{key}",
            value,
        )


def responses(reply: Reply) -> tuple[Json, list[Json]]:
    head = {"id": new_id("resp"), "object": "response", "created_at": int(time.time())}
    head |= {"model": reply.model, "status": "in_progress", "output": []}
    events: list[Json] = [{"type": "response.created", "response": head}]
    output: list[Json] = []
    for index, (item, empty, kind, delta) in enumerate(response_items(reply)):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        output.append(item | {"status": "completed"})
        events.append({"type": "response.output_item.added", **at, "item": item | empty})
        if kind == "output_text":
            part = item["content"][0] | {"text": ""}
            events.append({"type": "response.content_part.added", **at, "part": part})
        events.append({"type": f"response.{kind}.delta", **at, "delta": delta})
        events.append({"type": "response.output_item.done", **at, "item": output[-1]})
    whole = head | {
        "status": "incomplete" if reply.capped else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.capped else None,
        "output": output,
        "usage": openai_usage(reply.usage, "input", "output"),
    }
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def chat(reply: Reply) -> tuple[Json, list[Json]]:
    message: Json = {"role": "assistant", "content": reply.text or None}
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.input)}
        entry = {"index": index, "id": call.id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    reason = "length" if reply.capped else "tool_calls" if reply.calls else "stop"
    usage = openai_usage(reply.usage, "prompt", "completion")
    head = {"id": new_id("chatcmpl"), "created": int(time.time()), "model": reply.model}
    chunk = head | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
    ]
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


FORMATS = {"/messages": anthropic, "/responses": responses, "/chat/completions": chat}
