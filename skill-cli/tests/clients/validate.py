"""Prints, as a JSON list, whether each TOML text in a JSON list passes a JSON Schema."""

import json
import sys
import tomllib
from pathlib import Path

import jsonschema


def main() -> None:
    schema, texts = (json.loads(Path(path).read_bytes()) for path in sys.argv[1:])
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    print(json.dumps([validator.is_valid(tomllib.loads(text)) for text in texts]))


if __name__ == "__main__":
    main()
