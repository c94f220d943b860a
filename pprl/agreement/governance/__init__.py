"""How parties leave a project or replace their keys, how long its terms last, and the receipts for all that."""
