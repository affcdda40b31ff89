"""The files and variables that point each agent CLI at the scripted model, and nowhere else."""

import json
from pathlib import Path

PORT = 8399  # every sandbox has a network of its own
URL = f"http://127.0.0.1:{PORT}"
KEY = "dummy-not-a-real-key"

ENVIRONMENT = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": KEY,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "SCRIPTED_API_KEY": KEY,
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "PI_OFFLINE": "1",
    "PI_SKIP_VERSION_CHECK": "1",
    "PI_TELEMETRY": "0",
}

CODEX = f"""\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
"""

OPENCODE = {
    "model": "scripted/scripted",
    "enabled_providers": ["scripted"],
    "share": "disabled",
    "provider": {
        "scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
            "models": {
                "scripted": {
                    "limit": {"context": 200_000, "output": 32_000},
                    "cost": {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75},
                }
            },
        }
    },
}

PI = {
    "providers": {
        "scripted": {
            "baseUrl": f"{URL}/v1",
            "api": "openai-completions",
            "apiKey": KEY,
            "models": [
                {
                    "id": "scripted",
                    "contextWindow": 200_000,
                    "maxTokens": 32_000,
                    "cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75},
                }
            ],
        }
    }
}

FILES = {
    ".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n",
    ".codex/config.toml": CODEX,
    ".config/opencode/opencode.json": json.dumps(OPENCODE),
    ".pi/agent/models.json": json.dumps(PI),
    ".pi/agent/settings.json": '{"defaultProvider": "scripted", "defaultModel": "scripted"}',
}


def furnish(home: Path) -> None:
    for name, content in FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)
