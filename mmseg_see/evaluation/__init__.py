"""The measures of salient and camouflaged object detection."""
