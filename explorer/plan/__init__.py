"""The one model of a recording's descriptors and objects, and the plan that is made of it."""
