"""`base` is all that an evaluation needs; `site` adds the pages and the API."""
