% An Octave without parhive. For each line of a function's name and a range, it calls the function
% in a for loop, and prints the sum of the results.
addpath (fullfile (fileparts (mfilename ('fullpath')), 'work'));
name = fscanf (stdin, '%s', 1);
while (~any (strcmp (name, {'quit', ''})))
  work = str2func (name);
  range = fscanf (stdin, '%d', 3);
  y = zeros (1, range(3));
  for k = range(1):range(2):range(3)
    y(k) = work (k);
  end
  printf ('%.17g\n', sum (y));
  fflush (stdout);
  name = fscanf (stdin, '%s', 1);
end
