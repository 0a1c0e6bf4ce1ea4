"""The data-generating mechanism in sentences, from whichever fields the stored study has."""
