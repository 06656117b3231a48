from packager.cli.app import main

main()
