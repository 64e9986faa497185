"""The participant's task: `page` serves it, and `api` takes what it sends."""
