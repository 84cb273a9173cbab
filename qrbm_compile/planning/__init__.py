"""How a program is run for the least price: on which circuits, with how many shots and rounds."""
