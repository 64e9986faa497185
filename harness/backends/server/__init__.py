"""Any server with OpenAI's chat completions: OpenRouter, vLLM's, llama.cpp's, Ollama."""
