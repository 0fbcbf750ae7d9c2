from fastmetrics.cli import main

if __name__ == "__main__":
    main(may_join_torchrun=True)
