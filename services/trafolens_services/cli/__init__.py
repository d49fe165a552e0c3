"""The command line. Commands import the library when they run, so that each pays only for its own."""
