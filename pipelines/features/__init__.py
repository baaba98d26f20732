"""Region features in other people's layouts: `import` and `export`."""
