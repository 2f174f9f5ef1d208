"""The browser viewer: its data, its page and its server. static/app.js is built from /viewer."""
