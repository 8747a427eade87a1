"""The compiled steps of ACS2, on a population held in arrays. They do not depend on Gymnasium."""
