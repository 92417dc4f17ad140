function record_row (row)
  % For report.py, which reads this program's output.
  printf ('%s\n', jsonencode (row));
  fflush (stdout);
end
