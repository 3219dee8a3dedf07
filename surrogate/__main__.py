from surrogate.frontends.entry import main

main()
