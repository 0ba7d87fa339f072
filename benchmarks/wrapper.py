"""A plain FastAPI wrapper of a peer: wrapper.py PICKLE_OR_FOLDER PORT."""

import pickle
import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app, source = FastAPI(), Path(sys.argv[1])
if source.is_dir():
    import transformers

    pipeline = transformers.pipeline("text-classification", str(source), device="cpu")
else:
    model = pickle.loads(source.read_bytes())


class Request(BaseModel):
    inputs: str


@app.post("/predict")
def predict(request: Request):
    if source.is_dir():
        return pipeline(request.inputs)
    return [{"label": model.predict([request.inputs])[0]}]


@app.get("/health")
def health():
    return {}


uvicorn.run(app, port=int(sys.argv[2]), access_log=False, log_level="error")
