"""From trees to vectors. `Encoder` joins the words, the fields and a cell."""
