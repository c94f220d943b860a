from linkage_unit.cli import main

main()
