"""What the SQLite and PostgreSQL stores share, which is nearly all of their SQL.

A statement has `?` for each parameter, and these placeholders, which each database fills in:

    {t}         goes in front of a table's name
    {in}        tests a value against a parameter that is a list
    {lock}      locks the selected rows
    {skip}      locks them too, and skips those that another transaction has locked
    {clock}     is the database's time, in seconds since the epoch
    {unsynced}  is a true condition, which lets the commit return before it is on disk
    {position}  is the function that finds one text in another
    {joined}    is the aggregate that joins texts, with a separator
    {scatter}   is a number below 2**31 that is fixed for an instance, and as good as random
"""
