"""The files of other tools, each read as the rows of a manifest. `fac.exchange.formats` writes them."""
