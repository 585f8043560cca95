"""Face matching on an encrypted image, after Peter, Tews and Katzenbeisser. See README.md."""
