"""The Visual Genome detector of Anderson et al., \"Bottom-Up and Top-Down Attention\" (2018)."""
