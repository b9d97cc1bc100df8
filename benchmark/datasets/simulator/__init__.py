"""An electric vehicle simulator that generates PATH-like data. Results on it are not comparable with PATH's."""
