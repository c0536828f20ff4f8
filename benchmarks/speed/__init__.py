"""How fast Mango answers, through the real server and with a scripted model: `make bench`."""
