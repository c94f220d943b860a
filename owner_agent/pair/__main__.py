from owner_agent.pair.commands import main

main()
