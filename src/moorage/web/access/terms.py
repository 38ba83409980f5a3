"""What the server and its clients agree on."""

import re

# The API server's service proxy removes `Authorization`, and passes this on.
TOKEN_HEADER = "X-Moorage-Token"
# A token for this audience opens Moorage, and is worth nothing at the API server.
AUDIENCE = "moorage"
# The service account whose tokens people read with.
VIEWER = "moorage-viewer"

is_token = re.compile(r"[\x21-\x7e]{1,8000}").fullmatch
