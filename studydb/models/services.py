"""The paid services that are known by their address."""

from urllib.parse import urlsplit

OPENROUTER = "openrouter.ai"
OPENAI = "api.openai.com"
GEMINI = "generativelanguage.googleapis.com"
ANTHROPIC = "api.anthropic.com"
GROQ = "api.groq.com"
FIREWORKS = "api.fireworks.ai"
DEEPSEEK = "api.deepseek.com"

# The name that each service's own documentation gives to its key.
KEY_NAMES = {
    OPENROUTER: "OPENROUTER_API_KEY",
    OPENAI: "OPENAI_API_KEY",
    GEMINI: "GEMINI_API_KEY",
    GROQ: "GROQ_API_KEY",
    FIREWORKS: "FIREWORKS_API_KEY",
    DEEPSEEK: "DEEPSEEK_API_KEY",
}


def address_of(url: str) -> str:
    """Give the host and port of a URL. The rest may hold a secret, so it is never stored."""
    return urlsplit(url).netloc.rpartition("@")[2].lower().removesuffix(":443")


def is_own_address(address: str) -> bool:
    """Say whether a sample's address is a known provider's, and so no gateway or stand-in."""
    return address in KEY_NAMES or address.endswith(f".{OPENROUTER}")
