"""The base of every value that crosses a thread, a process or the network."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable, validated record whose bytes travel through JSON as base64."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64", defer_build=True
    )
