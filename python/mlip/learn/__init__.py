"""mlip-learn: from structures alone to a potential that has been checked."""
