"""The two halves of a chat completion, for a stand-in endpoint."""

import json


def pair_in(request):
    return json.loads(json.loads(request.body)["messages"][-1]["content"])


def completion(text, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"total_tokens": 500}}
