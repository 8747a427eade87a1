"""The compiled steps of ACS2, on a population held in arrays. They know nothing of Gymnasium."""
