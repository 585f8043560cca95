"""Public-key BGV for datasets, after Lauter, Naehrig and Vaikuntanathan. See docs/datasets.md."""
