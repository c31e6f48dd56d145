from runglass.cli.main import main

main()
