from csdsl.cli import main

main()
