"""``mmseg-see review``: the server behind the page on which masks are corrected."""
