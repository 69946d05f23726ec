from bootstrapper._cli.main import main

main()
