function record_figure (work, value, unit, most)
  % `most` is its target, or NaN.
  record_row (struct ('work', work, 'value', value, 'unit', unit, 'most', most));
end
