from owner_agent.cli import main

main()
