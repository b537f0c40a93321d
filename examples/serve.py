"""A web service: plain text in, mentions out. docs/serving.md explains it.

MODEL=training/model-best uvicorn examples.serve:app
"""

import os
from typing import Any

import spacy
from fastapi import FastAPI, HTTPException, Request

from spacy_nested_ner import mentions_to_json

MAX_BYTES = 10_000

nlp = spacy.load(os.environ["MODEL"])
nlp("The first call prepares the model.")
app = FastAPI()


# `async` keeps the calls on one thread, as a memory zone needs.
@app.post("/mentions")
async def mentions(request: Request) -> list[dict[str, Any]]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BYTES:
            raise HTTPException(413, f"The text is over {MAX_BYTES:,} bytes. Send it in parts.")
    try:
        text = body.decode("utf-8")
    except UnicodeDecodeError as error:
        raise HTTPException(400, f"Byte {error.start} is not UTF-8. Send UTF-8 text.") from None
    with nlp.memory_zone():
        return mentions_to_json(nlp(text))
