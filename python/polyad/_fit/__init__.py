"""The fitting calls: their options, and the loop that advances a C++ fit."""
