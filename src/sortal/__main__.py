from sortal.cli.app import main

main()
