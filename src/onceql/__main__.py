from onceql.cli.entry import main

main()
