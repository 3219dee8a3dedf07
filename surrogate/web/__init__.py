"""The page of `serve`. Its files for the browser are in static/, and need no build.

- A browser asks for what is newer than its own, and the request waits until there is some. So each
  request is checked anew, nothing is buffered for a slow browser, and reconnecting is just the
  next request.
- The server parses Markdown and colours, so the page needs no third-party script and is never given
  HTML. Its files are laid out as by `prettier --print-width 100`.
- An action names its session's key, since another session may have taken the name since the page
  was drawn.
- Every control that acts is made in acting.js, which puts it under the hold of hold.js.
- What is the person's has one home each: keeping.js for their place and selection, focus.js for the
  focus, and drafts.js for their text. results.js ends an error, and wording.js words it.
- A link's token stands in the address's fragment, which a browser sends to no server.
"""
