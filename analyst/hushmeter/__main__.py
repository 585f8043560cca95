from hushmeter.cli import main

main()
