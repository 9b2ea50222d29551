"""The jobs behind the rules: `python -m warpmill.jobs MODULE.FUNCTION --name=value ...`.

A stage's arguments are its rule's files. What may change its result is in one of them, the
request; what may not, such as the tools' places and time limits, comes from `site_config`.
"""

import json
import os

from warpmill.models.config import Config


def site_config() -> Config:
    return Config.from_json(json.loads(os.environ["WARPMILL_CONFIG"]))
