"""What everything else is made of: arrays, ids, options, errors and progress."""
