from sagafsm.cli.main import main

main(prog_name="sagafsm")
