from pprl.commands.main import main

main()
