from surrogate.frontends.cli.main import main

main()
