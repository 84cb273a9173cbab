"""Users' data: tables, recordings and folders of them, read into a Dataset."""
