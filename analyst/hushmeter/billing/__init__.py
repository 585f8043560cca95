"""Bills: the billing role asks the cloud for them, and decrypts each meter's energy and cost."""
