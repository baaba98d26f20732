"""From GQA's programs and from questions to scenemill's programs."""
