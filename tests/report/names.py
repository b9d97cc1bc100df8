"""Names with characters that are special in HTML, spreadsheets, LaTeX or a shell."""

SPECIAL_NAMES = ["</script><b>x</b><img src=x>", "=1+1", "a_b&c%", "$x^$ Kühler\\ 温度 | [1]"]
ENTITIES = ["C-1", "M-2", "it's 3", "M-4", "M-5", "M-6"]
